"""Stand-ins for third-party operands that need hardware: `async def run(container, machine)`."""
