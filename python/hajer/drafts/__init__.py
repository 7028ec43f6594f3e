"""Tests made from production traces."""
