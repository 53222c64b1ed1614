"""The illness-death model: relapse, death without relapse, and death after relapse."""
