"""What each command does, in a module for each subject. One is imported only when it runs."""
