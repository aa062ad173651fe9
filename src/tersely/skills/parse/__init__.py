"""Markdown into blocks, sentences, links and numbered units."""
