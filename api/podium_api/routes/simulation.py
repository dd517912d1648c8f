"""Trying a workflow against mocked tasks."""

from fastapi import APIRouter

router = APIRouter()
