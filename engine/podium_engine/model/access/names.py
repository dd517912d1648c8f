"""The prefixes that keep the names of keys apart from those of people and services under single sign-on."""

KEY_PREFIX = "key:"
PROVIDER_PREFIX = "oidc:"
