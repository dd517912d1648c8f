"""Single sign-on by OpenID Connect. Only `model` and `identities` may be imported while it is off."""
