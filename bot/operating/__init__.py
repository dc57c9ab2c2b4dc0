"""What an operator does: setting up, checking, measuring, expiring and erasing."""
