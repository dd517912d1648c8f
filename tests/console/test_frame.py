from playwright.sync_api import expect


def test_unknown_address_leads_back(console, server):
    page = console.open(server, "/nowhere")
    expect(page.get_by_role("link", name="Go to the overview")).to_be_visible()
    console.check_accessibility()
