"""Signing in through the server's OpenID provider."""
