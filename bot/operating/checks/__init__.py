"""The checks behind `bobbin doctor` and `bobbin setup`. Each yields what it finds."""
