"""TRANSITION"""

from graphcert._report.findings import brackets

__all__ = ["brackets"]
