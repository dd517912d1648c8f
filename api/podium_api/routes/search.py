"""Search and look-ups."""

from fastapi import APIRouter

router = APIRouter()
