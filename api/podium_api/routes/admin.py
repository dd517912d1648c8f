"""Admin and version routes."""

from fastapi import APIRouter

router = APIRouter()
