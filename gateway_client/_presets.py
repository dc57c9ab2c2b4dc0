"""Each known gateway's address and quirks, as defaults for `GatewayOptions`."""

PRESETS: dict[str, dict[str, object]] = {
    "openai": {
        "api_url": "https://api.openai.com/v1",
        "max_tokens_field": "max_completion_tokens",
    },
    # Azure and Vertex AI give each customer an address of their own.
    "azure": {"auth_header": "api-key", "max_tokens_field": "max_completion_tokens"},
    "vertex": {"key_command": "gcloud auth print-access-token", "simple_schemas": True},
    "anthropic": {"api_url": "https://api.anthropic.com/v1"},
    "gemini": {
        "api_url": "https://generativelanguage.googleapis.com/v1beta/openai",
        "simple_schemas": True,
    },
    "groq": {
        "api_url": "https://api.groq.com/openai/v1",
        "max_tokens_field": "max_completion_tokens",
    },
    "deepseek": {
        "api_url": "https://api.deepseek.com/v1",
        "images": False,
        "reasoning_required": True,
    },
    "openrouter": {"api_url": "https://openrouter.ai/api/v1"},
    "litellm": {"api_url": "http://localhost:4000/v1"},
    "ollama": {"api_url": "http://localhost:11434/v1"},
}
