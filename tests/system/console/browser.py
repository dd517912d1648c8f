"""The console in Chromium, as tests drive it."""

import re
from pathlib import Path

from playwright.sync_api import expect

from tests.integration.access.helpers import make_key

ROOT = Path(__file__).parents[3]
BUILT = ROOT / "api/podium_api/console"
# If this became an element, its image would fail to load, and that error would fail the test.
MARKUP = "<img src=x><b>bold</b>"
TOKEN_SECONDS = 3600

_REFUSAL = re.compile(r"Failed to load resource: the server responded with a status of (\d+)")
_SERIOUS_FINDINGS = """async () => {
    await Promise.allSettled(document.getAnimations()
        .filter(each => each.effect.getTiming().iterations !== Infinity).map(each => each.finished));
    const {violations} = await axe.run({resultTypes: ['violations'], ...OPTIONS});
    return violations.filter(each => ['serious', 'critical'].includes(each.impact))
        .flatMap(each => each.nodes.map(node => `${each.id}: ${node.html.slice(0, 200)} ${node.failureSummary}`));
}"""
_SCROLLING_SIDEWAYS = """async () => {
    await new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)));
    const scrolls = each => each === document.documentElement || /auto|scroll/.test(getComputedStyle(each).overflowX);
    const wide = [...document.querySelectorAll('*')].filter(each =>
        each.clientWidth && each.scrollWidth > each.clientWidth + 1 && scrolls(each) && !each.closest(ALLOWED));
    const cutOff = [...document.querySelectorAll('button')].filter(each => {
        const {left, right, width} = each.getBoundingClientRect();
        const cell = each.closest('td')?.getBoundingClientRect();
        return width && !each.closest(ALLOWED) && (left < 0 || right > Math.min(innerWidth, cell?.right ?? 1e9) + 1);
    });
    return [...wide, ...cutOff].map(each => each.outerHTML.slice(0, 200));
}"""


class Console:
    def __init__(self, browser):
        self.errors = []
        self._allowed_statuses = set()
        self._dropped_urls = set()
        self._context = browser.new_context(
            viewport={"width": 1280, "height": 800}, locale="en-US", timezone_id="UTC", reduced_motion="reduce"
        )
        self.page = self._context.new_page()
        self.page.on("console", self._note)
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))

    def _note(self, message):
        refusal = _REFUSAL.match(message.text)
        if "net::ERR_" in message.text and message.location["url"] in self._dropped_urls:
            return
        if message.type == "error" and not (refusal and int(refusal[1]) in self._allowed_statuses):
            self.errors.append(f"{message.text} ({message.location['url']})")

    def allow_status(self, *statuses):
        """Chromium logs each 4xx answer as an error. A test that provokes one says so."""
        self._allowed_statuses.update(statuses)

    def open(self, server, route="/"):
        self.page.goto(f"{server.url}/#{route}")
        return self.page

    def sign_in(self, server, role, route="/", name=None):
        """Open `route` on a `locked` server, signed in with a new key. Returns the key."""
        key = make_key(server, role, name)
        self.allow_status(401)
        self.open(server, route)
        self.enter_key(key)
        expect(self.page.get_by_label("Key secret")).to_have_count(0)
        return key

    def enter_key(self, key):
        """Fill in the sign-in form, or the dialog "Sign in again"."""
        self.page.get_by_label("Key id").fill(key["keyId"])
        self.page.get_by_label("Key secret").fill(key["keySecret"])
        self.page.get_by_label("Key secret").press("Enter")

    def expire_sign_in(self, server):
        """Expire every token of a `locked` server, and wait until the console asks to sign in again."""
        server.clock.advance(TOKEN_SECONDS + 1)
        # The console refetches when its tab becomes visible.
        self.page.evaluate("dispatchEvent(new Event('visibilitychange'))")
        expect(self.page.get_by_role("dialog", name="Sign in again")).to_be_visible()

    def drop_answer(self, url, method=None):
        """Let the server act on the next change sent to `url` (a glob or a regular expression), and lose its answer.

        Returns a list, which then holds that answer.
        """
        dropped = []

        def drop(route):
            request = route.request
            if dropped or (request.method != method if method else request.method == "GET"):
                return route.fallback()
            self._dropped_urls.add(request.url)
            dropped.append(route.fetch())
            return route.abort()

        self.page.route(url, drop)
        return dropped

    def resize(self, width, height=800):
        self.page.set_viewport_size({"width": width, "height": height})

    def check_fits(self, allowed=".cm-editor"):
        """Nothing may scroll sideways, and no button may be cut off, outside the elements that match `allowed`."""
        found = self.page.evaluate(_SCROLLING_SIDEWAYS.replace("ALLOWED", repr(allowed)))
        assert not found, "Too wide, or cut off:\n" + "\n".join(found)

    def use_theme(self, theme):
        self.page.emulate_media(color_scheme=theme)
        self.page.wait_for_selector(f"html[data-mantine-color-scheme={theme}]", state="attached")

    def check_accessibility(self):
        """Axe must find nothing serious on the screen as it is, in either theme."""
        if not self.page.evaluate("'axe' in window"):
            self.page.evaluate((ROOT / "ui/node_modules/axe-core/axe.min.js").read_text())
        # Only colours differ between the themes.
        for theme, options in ("dark", "{runOnly: ['color-contrast', 'link-in-text-block']}"), ("light", "{}"):
            self.use_theme(theme)
            findings = self.page.evaluate(_SERIOUS_FINDINGS.replace("OPTIONS", options))
            assert not findings, f"In the {theme} theme:\n" + "\n".join(findings)

    def close(self):
        self._context.close()
