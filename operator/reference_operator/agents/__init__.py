"""The programs that run on GPU nodes. Each is `async def run(container)`, and level-triggered."""
