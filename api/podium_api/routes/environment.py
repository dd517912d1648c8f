"""Environment values."""

from fastapi import APIRouter

router = APIRouter()
