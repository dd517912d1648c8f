"""Task queues."""

from fastapi import APIRouter

router = APIRouter()
