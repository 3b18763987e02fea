"""A sweep: its config, its plan, what each rule runs, and the store of finished work."""
