"""Work on a thread of its own, the steps that it hands to the main thread, and its dialogs."""
