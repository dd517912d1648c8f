"""The schema registry."""

from fastapi import APIRouter

router = APIRouter()
