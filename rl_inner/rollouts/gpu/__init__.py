"""Native tasks on a GPU: torch runs the policies, and a thread for each world steps the task."""
