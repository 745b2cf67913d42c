"""OpenAI's chat, responses and files APIs."""
