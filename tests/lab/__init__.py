"""Real OpenSSH hosts and an operator's machine, in private namespaces. See tests/README.md."""

from .client import Client, exit_code, stderr, stdout, timestamp
from .console import Console
from .host import Host
from .image import BUILD, CHECKOUT, SANITIZED
from .lab import Lab
from .machine import MARK, Machine, Process, Result
from .mcp import Mcp, McpError, ToolResult
from .terminal import Terminal
from .waiting import wait_until

__all__ = [
    "BUILD", "CHECKOUT", "MARK", "SANITIZED", "Client", "Console", "Host", "Lab", "Machine", "Mcp", "McpError",
    "Process", "Result", "Terminal", "ToolResult", "exit_code", "stderr", "stdout", "timestamp", "wait_until",
]
