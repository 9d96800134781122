"""The contract between a kiosk and its subscribers: topics, messages and connecting. It needs no numpy."""
