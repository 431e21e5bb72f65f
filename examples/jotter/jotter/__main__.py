import sys

from jotter import store

action, *words = sys.argv[1:] or ["search"]
if action == "add":
    store.add(" ".join(words))
else:
    print("\n".join(store.search(" ".join(words))))
