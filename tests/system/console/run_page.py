"""The parts of the run page, as tests find them."""

import re

from playwright.sync_api import expect


class RunPage:
    def __init__(self, page):
        self.page = page
        self.graph = page.get_by_role("group", name="Graph", exact=True)
        self.explanation = page.get_by_role("region", name="Explanation")
        self.task = page.get_by_role("region", name="Task", exact=True)
        self.dialog = page.get_by_role("dialog")
        self.preview = self.dialog.get_by_role("region", name="Preview")

    def node(self, ref):
        return self.graph.get_by_role("button", name=re.compile(f"^{ref} "))

    def button(self, name):
        return self.page.get_by_role("main").get_by_role("button", name=name, exact=True)

    def show(self, tab):
        self.page.get_by_role("tablist", name="Views of the run").get_by_role("tab", name=tab).click()

    def listed(self, title):
        return self.preview.get_by_role("group", name=title, exact=True)

    def previewed_node(self, ref):
        return self.preview.get_by_title(re.compile(rf"^{ref}\s"))

    def press(self, verb):
        self.dialog.get_by_role("button", name=verb, exact=True).click()

    def confirm(self, verb):
        self.press(verb)
        expect(self.dialog).to_be_hidden()

    def expect_status(self, status):
        expect(self.page.locator("h1 + span")).to_have_text(status)

    def expect_refusal(self, name, why):
        expect(self.button(name)).to_be_disabled()
        expect(self.button(name)).to_have_accessible_description(re.compile(why))


def open_run(console, server, run_id):
    return RunPage(console.open(server, f"/runs/{run_id}"))
