"""The knowledge base: the team's documents, searched by keyword and by meaning."""
