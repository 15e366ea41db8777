"""The batched environment contract, native tasks and adapters."""
