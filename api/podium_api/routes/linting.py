"""Checking definitions without registering them."""

from fastapi import APIRouter

router = APIRouter(tags=["metadata"])
