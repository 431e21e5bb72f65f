"""The embedded model: llama.cpp in a child process, behind the API seat."""
