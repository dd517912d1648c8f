"""A local OpenID provider, whose key can be replaced and which can be made to fail."""

import base64
import hashlib
import json
import logging
import os
import threading
import time
import warnings
from collections import Counter
from urllib.parse import parse_qsl, urlsplit

import flask
import werkzeug.serving
from joserfc import jwk, jwt

from tests.support.api import Api

with warnings.catch_warnings(record=True):
    import oidc_provider_mock
    from authlib import jose

GROUP_ROLES = [
    {"group": "platform", "role": "admin"},
    {"group": "support", "role": "viewer"},
    {"group": "payments", "role": "operator", "namespaces": ["payments"]},
]


class LocalProvider:
    """oidc-provider-mock, which is made to check PKCE, accept a refresh token once, and give a refusal its state."""

    def __init__(self):
        os.environ["AUTHLIB_INSECURE_TRANSPORT"] = "1"
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self.calls = Counter()
        # The paths that answer 503. "/" stands for all.
        self.failing = set()
        self._challenges = {}
        app = oidc_provider_mock.app(require_nonce=True)
        app.before_request(self._before)
        app.after_request(self._after)
        with app.test_request_context():
            app.preprocess_request()
            self._storage = flask.g.oidc_provider_mock_storage
        self._listener = werkzeug.serving.make_server("127.0.0.1", 0, app, threaded=True)
        self.url = f"http://127.0.0.1:{self._listener.server_port}"
        self._http = Api(self.url).http
        self._key = jwk.import_key(self._storage.jwk.as_dict(is_private=True))
        threading.Thread(target=self._listener.serve_forever, args=[0.02], daemon=True).start()

    def close(self):
        self._http.close()
        self._listener.shutdown()
        self._listener.server_close()

    def _before(self):
        request = flask.request
        self.calls[request.form.get("grant_type", request.path)] += 1
        if self.failing & {"/", request.path}:
            return "Down", 503
        if code := request.form.get("code"):
            digest = hashlib.sha256(request.form["code_verifier"].encode()).digest()
            if self._challenges.get(code) not in (None, base64.urlsafe_b64encode(digest).rstrip(b"=").decode()):
                return {"error": "invalid_grant", "error_description": "PKCE"}, 400
        return None

    def _after(self, response):
        request = flask.request
        if code := dict(parse_qsl(urlsplit(response.location or "").query)).get("code"):
            assert request.args["code_challenge_method"] == "S256"
            self._challenges[code] = request.args["code_challenge"]
        if request.form.get("action") == "deny":
            response.location += f"&state={request.args['state']}"
        if (old := request.form.get("refresh_token")) and response.status_code == 200:
            spent = self._storage.remove_refresh_token(old)
            self._storage.store_refresh_token(type(spent)(**vars(spent) | {"token": f"{old}+"}))
            response.data = json.dumps(response.json | {"refresh_token": f"{old}+"})
        # Its pages would load a style sheet and an icon.
        if response.mimetype == "text/html":
            page = response.get_data(as_text=True)
            response.data = page.replace('rel="stylesheet"', 'rel="icon" href="data:,"').replace('href="https:', 'x="')
        return response

    def forget_challenges(self):
        """Act as a provider that ignores PKCE, for the codes that it has given."""
        self._challenges.clear()

    def settings(self, **changes):
        return {
            "oidc_issuer": self.url,
            "oidc_client_id": "podium",
            "oidc_client_secret": "the-client's secret",
            "oidc_audience": "podium-api",
            "oidc_group_roles": json.dumps(GROUP_ROLES),
        } | changes

    def set_person(self, subject, *groups, **claims):
        claims = {"email": f"{subject}@example.com", "email_verified": True, "groups": groups} | claims
        self._http.put(f"{self.url}/users/{subject}", json=claims).raise_for_status()

    def disable(self, subject):
        self._http.post(f"{self.url}/users/{subject}/revoke-tokens").raise_for_status()

    def rotate_key(self):
        """Sign with a new key, and withdraw the old one."""
        self._storage.jwk = jose.RSAKey.generate_key(is_private=True)
        self._key = jwk.import_key(self._storage.jwk.as_dict(is_private=True))

    def jwt(self, header=None, key=None, **claims):
        """Sign a service's token. A claim that is None is left out."""
        usual = {"iss": self.url, "aud": "podium-api", "sub": "billing", "groups": ["support"]}
        claims = usual | {"exp": time.time() + 600} | claims
        header = {"alg": "RS256", "kid": self._key.kid} | (header or {})
        header, claims = ({name: each for name, each in part.items() if each is not None} for part in (header, claims))
        return jwt.encode(header, claims, key or self._key, algorithms=[header["alg"]])

    def authorize(self, url, subject):
        """Sign in at the provider's page, and return the URL of Podium's callback."""
        return self._http.post(url, data={"sub": subject} if subject else {"action": "deny"}).headers["location"]

    def begin(self, server, subject):
        """Return the body that finishes a sign-in."""
        begun = server.call("POST", "/podium/oidc/authorizations", {"deliverTo": "page"}).json()
        returned = dict(parse_qsl(urlsplit(self.authorize(begun["url"], subject)).query))
        assert returned["state"] == begun["state"]
        return {"code": returned["code"], "verifier": begun["verifier"]}

    def sign_in(self, server, subject):
        return server.call("POST", "/podium/oidc/sessions", self.begin(server, subject)).json()["token"]
