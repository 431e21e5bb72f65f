"""Which files hold credentials, and masks for the keys inside other text."""

import os
import re
from functools import lru_cache

MASK = "[masked]"

_CREDENTIAL_FILE = re.compile(
    r"""(?:^|/)(?:
        \.env(?:[._-][^/]*)? | [^/]*\.env | \.envrc | \.dev\.vars
      | [._]netrc | \.npmrc | \.pypirc | \.pgpass | \.htpasswd | \.git-credentials | \.dockercfg
      | \.s3cfg | \.boto | \.my\.cnf | \.vault-token | kubeconfig
      | id_(?:rsa|dsa|ecdsa|ed25519)[^/.]*
      | [^/]*\.(?:pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|ovpn|tfvars|tfstate|tfstate\.backup)
      | (?:[^/]*[._-])?(?:credentials?|secrets?)(?:[._-][^/]*)?\.(?:json|ya?ml|toml|ini|cfg|conf|txt|csv|xml|properties)
      | \.?credentials | \.?secrets | service[-_]?account[^/]*\.json
      | \.(?:ssh|aws|gnupg|kube|secrets)/.* | \.docker/config\.json
    )$""",
    re.IGNORECASE | re.VERBOSE,
)
_TEMPLATE_FILE = re.compile(r"[._-](?:example|sample|template|dist)(?:\.\w+)?$", re.IGNORECASE)

_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----"
    r"(?:(?:(?!-----BEGIN).){0,20000}?-----END [A-Z ]{0,50}-----|(?:\s+[A-Za-z0-9+/=]{20,})*)",
    re.DOTALL,
)
_ISSUED_KEY = re.compile(
    r"\b(?:sk-(?=[\w-]{0,200}[A-Z0-9])[\w-]{20,}|[sr]k_(?:live|test)_\w{16,}|whsec_\w{20,}|gh[pousr]_\w{30,}"
    r"|github_pat_\w{30,}|glpat-[\w-]{20,}|xox[abeprs]-[\w-]{10,}|A[KS]IA[0-9A-Z]{16}\b|AIza[\w-]{30,}"
    r"|hf_[A-Za-z0-9]{30,}|npm_[A-Za-z0-9]{30,}|pypi-Ag[\w-]{30,}|gsk_\w{30,}|SG\.[\w-]{16,}\.[\w-]{16,}"
    r"|eyJ[\w-]{8,2000}\.eyJ[\w-]{8,}\.[\w-]{8,})",
    re.ASCII,
)
_SECRET_NAME = (
    r"(?:passw(?:or)?d|passphrase|secret|token|(?:api|access|account|private|secret|signing|encryption)[_-]?key)"
)
# In each, the group `value` is the part to hide.
_IN_CONTEXT = (
    re.compile(r"://[^\s/:@]{0,100}:(?P<value>[^\s/@${<][^\s/]{2,200})@"),
    re.compile(r"hooks\.slack\.com/services/(?P<value>[\w/]{20,})"),
    re.compile(r"(?:Bearer|Basic) (?P<value>(?=[\w.~+/-]{0,200}\d)[\w.~+/=-]{16,})"),
    re.compile(
        _SECRET_NAME + r"""["'\]]{0,2}(?:: ?\w{1,10})?[ \t]{0,20}(?::=|=>|[:=])[ \t]{0,20}"""
        r"""b?(["'])(?P<value>(?![${<%])[^\s"']{6,})\1""",
        re.IGNORECASE,
    ),
    # Unquoted, only a digit tells a key from a variable's name.
    re.compile(
        _SECRET_NAME + r"[ \t]{0,20}[:=][ \t]{0,20}"
        r"(?P<value>(?=[^\s]{0,200}\d)(?![a-z_]+\d{0,3}\.[a-z_])[\w+/=.!@#%^*~-]{8,}+)(?![(\[])",
        re.IGNORECASE,
    ),
)
_HINTS = ("passw", "passphrase", "secret", "token", "key", "://", "bearer ", "basic ", "hooks.slack")
_SECRET_VARIABLE = re.compile(r"(?:KEY|TOKEN|SECRET|PASSWORD)$")


def is_credential_file(path: str) -> bool:
    """`path` has forward slashes."""
    return bool(_CREDENTIAL_FILE.search(path)) and not _TEMPLATE_FILE.search(path)


def mask(text: str) -> str:
    """`text` without the keys in it. Every line keeps its number."""
    for name in _secret_variables(tuple(os.environ)):
        # Short values are placeholders such as "dummy", and would mask ordinary words.
        if len(value := os.environ[name].strip()) >= 16:
            text = text.replace(value, MASK + "\n" * value.count("\n"))
    if "PRIVATE KEY" in text:
        text = _PRIVATE_KEY.sub(lambda key: MASK + "\n" * key[0].count("\n"), text)
    text = _ISSUED_KEY.sub(MASK, text)
    return "\n".join(map(_mask_line, text.split("\n")))


def _mask_line(line: str) -> str:
    lowered = line.lower()
    for hint in _HINTS:
        if hint in lowered:
            for pattern in _IN_CONTEXT:
                line = pattern.sub(_hide_value, line)
            break
    return line


def _hide_value(found: re.Match[str]) -> str:
    start, end = (offset - found.start() for offset in found.span("value"))
    return found[0][:start] + MASK + found[0][end:]


@lru_cache(maxsize=1)
def _secret_variables(names: tuple[str, ...]) -> list[str]:
    return [name for name in names if _SECRET_VARIABLE.search(name)]
