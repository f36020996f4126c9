"""What every controller runs on: cache, queue, triggers, finalizers and events."""
