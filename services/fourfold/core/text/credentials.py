"""Credentials and payment card numbers, taken out of text that is about to be copied somewhere else.

A credential is known by its issuer's format, or by what the text calls it. Looking random is not enough, because ids
and hashes do too. Scanners for repositories, such as detect-secrets, read no prose ("my password is …"), know no
cards and backtrack on long lines. Here each pattern is tried only where its cue stands, and reads a bounded stretch or
consumes what it reads, so the time is linear.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

CREDENTIAL = "[credential]"
CARD = "[card number]"

_Span = tuple[int, int, str]


def redacted(text: str) -> str:
    """The text with a mark in place of each credential and card number. Redacting it again changes nothing."""
    lowered = text.replace("İ", "I").lower()  # The one letter whose lower case is longer.
    pieces, done = [], 0
    for start, end, mark in sorted([*_credentials(text, lowered), *_cards(text)]):
        if start >= done:
            pieces += [text[done:start], mark]
        done = max(done, end)
    return "".join([*pieces, text[done:]]) if pieces else text


def redacted_value(name: str, text: str) -> str:
    """`text` as the value of something called `name`, such as `wifi_password`."""
    label = redacted(f"{name} is ")
    both = redacted(label + text)
    return both.removeprefix(label) if both.startswith(label) else redacted(text)


def redacted_reply(question: str, text: str) -> str:
    """`text` as the reply to `question`. Someone who is asked for a password gives it with no label."""
    asked = _ASKED_FOR.search(question[-200:]) if len(text) < 200 else None
    bare = _BARE_REPLY.fullmatch(text) if asked else None
    if asked and bare and (re.search(r"\d", bare[2]) or (not bare[1] and len(bare[2]) > 7)):
        return bare[1] + redacted_value(asked[1], bare[2]) + bare[3]
    return redacted(text)


@dataclass(frozen=True, slots=True)
class _Rule:
    cues: tuple[str, ...]
    """In lower case. The pattern is matched where one of them starts."""
    pattern: re.Pattern[str]
    """Its group `secret` is what goes."""
    holds: Callable[[re.Match[str]], bool] = lambda match: True


def _credentials(text: str, lowered: str) -> Iterator[_Span]:
    for rule in _RULES:
        for cue in rule.cues:
            at = lowered.find(cue)
            while at >= 0:
                if (match := rule.pattern.match(text, at)) and rule.holds(match):
                    yield *match.span("secret"), CREDENTIAL
                    at = match.end() - 1
                at = lowered.find(cue, at + 1)


_PLACEHOLDER = re.compile(
    r"""^[$%<{\[(*•…/~\\]\D|^\.+/|\{\w*\}|%s|^(?:your|my|the)[-_ ]\D+$|x{4}|\*{3}|\.{3}|://|^(?:none|null|true|false)$""",
    re.I,
)
_EXPRESSION = re.compile(
    r"[A-Za-z_][\w.]*[(\[]|[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)+$|\w*(?i:pass|pwd|secret|token)[a-z_]*\d?$"
)
_PUBLIC_NAME = re.compile(
    r"(?:page|next|continuation|cursor|sync|idempotency|cache|primary|foreign|partition|sort|public|object|row)[-_ ]?$",
    re.I,
)
_STATES = frozenset(
    """wrong invalid valid correct incorrect right fine ok okay good bad weak strong secure insecure safe unsafe long
    short simple easy hard empty blank null none optional mandatory necessary different identical new old set unset
    reset lost stolen forgotten broken known unknown hidden shown given sent kept gone private secret sensitive
    temporary unique visible available present absent here there below above this that it what mine yours something
    anything nothing not now too also still login continue proceed work use access connect change again one default
    falsch richtig abgelaufen incorrecta correcta incorreta fout""".split()
)


def _is_random(value: str) -> bool:
    """Letters and digits alternate, as they do not in a name such as `sha256_digest`."""
    return len(re.findall(r"\d[A-Za-z]|[A-Za-z]\d|[a-z][A-Z](?![a-z]{2})", value)) >= 3 or bool(
        re.search(r"\d{6}", value)
    )


def _is_key(match: re.Match[str]) -> bool:
    before, value = match.string[max(0, match.start() - 14) : match.start()], match["secret"]
    if match[0][:3].lower() == "key" and not re.search(
        r"(?i:api|secret|access|private|licen[cs]e|auth|account|signing|encryption|master|\bmy)[-_ ]?$|[A-Z]_$", before
    ):
        return False
    return _is_random(value) and not (_PUBLIC_NAME.search(before) or _PLACEHOLDER.search(value))


def _is_password(match: re.Match[str]) -> bool:
    value, text = match["secret"], match.string
    if _PLACEHOLDER.search(value) or value.lower() in _STATES or not re.search(r"\w", value):
        return False
    if match["quote"]:
        return value.lower() not in match["name"].lower() and not re.search(r"(?i)password|^\s|\s$", value)
    if _EXPRESSION.match(value) or (match["name"] == "_pass" and not match["sign"]):  # As in nginx's `proxy_pass`.
        return False
    if re.search(r"\d|[!@#$%^&*+?]", value):
        return not re.match(r"\d\d?(?:-\w+)?$", value)  # "The password is 12 characters long."
    ends = re.match(r"[.,;!]?[ \t]*(?:\n|$)|[.,;!] ", text[match.end() : match.end() + 8])
    if match["sign"]:  # A bare word is a variable or a type, except in an environment file or under a label.
        return (
            bool(ends)
            and ((match["name"].isupper() and match["sign"] == "=") or match["name"].istitle())
            and len(value) > 5
        )
    return bool(ends) and len(value) > 3 and not value.endswith(("ed", "ing", "ly", "ble"))


_ISSUED = {
    ("sk-",): r"sk-(?=[\w-]{0,60}\d)(?=[\w-]{0,60}[A-Za-z0-9]{12})[\w-]{20,}",  # OpenAI, Anthropic and others
    ("sk_", "rk_", "whsec_"): r"(?:[sr]k_(?:live|test|prod)|whsec)_\w{10,}",  # Stripe
    ("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"): r"(?:gh[pousr]|github_pat)_\w{20,}",
    ("glpat-", "xox", "xapp-", "pypi-ag"): r"(?:glpat-|xox[abeoprs]-|xapp-\d-|pypi-Ag)[\w-]{10,}",
    ("akia", "asia"): r"A[KS]IA[A-Z0-9]{16}\b",  # AWS
    ("aiza", "ya29.", "gocspx-"): r"(?:AIza|ya29\.|GOCSPX-)[\w-]{20,}",  # Google
    ("hf_", "npm_", "gsk_", "xai-", "shpat_", "dop_v1_"): r"(?:hf_|npm_|gsk_|xai-|shpat_|dop_v1_)[A-Za-z0-9]{30,}",
    ("sg.",): r"SG\.[\w-]{16,32}\.[\w-]{30,}",  # SendGrid
    ("eyj",): r"eyJ[\w-]{8,2000}+\.eyJ[\w-]{8,}+(?:\.[\w-]*)?",  # JSON Web Tokens
    ("hooks.slack.com/", "discord.com/api/webhooks/"): r"[a-z.]+/(?:services|api/webhooks)/[\w/-]{20,}",
}
_PASSWORD = (
    *("password", "passwd", "passphrase", "passcode", "pwd", " pw", "_pass", "passwort", "kennwort", "wachtwoord"),
    *("contraseña", "senha", "mot de passe", "пароль", "密码", "密碼", "パスワード", "비밀번호"),
)
_KEY = ("key", "token", "secret", "credential")
_PIN = (
    "pin",
    "cvv",
    "cvc",
    "security code",
    "code on the back",
    "digits on the back",
    "one-time code",
    "verification code",
    "otp",
)
_SIGN = r"""(?:\\?["'*`]){0,2}[ \t]{0,8}(?P<sign>=>|:=|=(?!=)|[:：])\**[ \t]{0,8}"""
_IS = (
    r"(?:(?: (?:for|to|on|of|at|für|de|del|do|du|voor|от)(?: [\w'’.@-]{1,30}){1,4}?)?"
    r"(?: (?:is|was|ist|lautet|es|é|est|è|—|-)|['’]s)(?: now| still| just)?:? | to | ?[是为為は는] ?)"
)
_OPENING = r"""\\?["'`“‘]"""
_ASKED_FOR = re.compile(rf"(?i)\b({'|'.join((*_PASSWORD, *_PIN, 'api key', 'token'))})\b[^.?!\n]{{0,60}}[.?？:]?\s*\Z")
_BARE_REPLY = re.compile(r"((?:[^\W\d]{1,10}(?:['’]s)?[,:]? ){0,3})((?!\S+@\S+\.\w)\S{3,100}?)(\.?\s*)")

_RULES = (
    *(_Rule(cues, re.compile(rf"(?<![A-Za-z0-9_-])(?P<secret>{form})", re.ASCII)) for cues, form in _ISSUED.items()),
    _Rule(
        ("-----begin ",),
        re.compile(
            r"(?P<secret>-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
            r"(?:(?:\s|\\[nr]){1,40}+"
            r"(?:[A-Za-z0-9+/=]{16,}+|[A-Za-z-]{4,12}: [^\n\\]{1,80}|[\w+/=]++(?=(?:\s|\\[nr])+-)))++"
            r"(?:(?:\s|\\[nr])*+-----END [A-Z ]{10,40}-----)?)"
        ),
    ),
    _Rule(
        ("://",),
        re.compile(r"://[^\s:/@\"']{0,100}+:(?P<secret>[^\s/\"']{3,200})@[\w\[]"),
        lambda match: not _PLACEHOLDER.search(match["secret"]),
    ),
    _Rule(
        ("bearer ", "basic "),
        re.compile(r"(?i:bearer|basic) (?P<secret>[\w.~+/-]{11,}[\w=]=?)", re.ASCII),
        lambda match: _is_random(match["secret"]),
    ),
    _Rule(
        _KEY,
        re.compile(
            rf"(?i:{'|'.join(_KEY)})(?:{_SIGN}|{_IS}| )(?:{_OPENING})?"
            r"(?P<secret>[A-Za-z0-9][A-Za-z0-9_.+/~-]{10,2000}[A-Za-z0-9]={0,2})(?![A-Za-z0-9_(\[])"
        ),
        _is_key,
    ),
    _Rule(
        _PASSWORD,
        re.compile(
            rf"(?P<name>(?i:{'|'.join(_PASSWORD)}))(?:{_SIGN}|{_IS}| (?=[^\s\d]{{0,30}}\d))(?P<quote>{_OPENING})?"
            r"""(?P<secret>(?(quote)[^\n"'`”’\\]{3,100}(?=\\?["'`”’])|[^\s"'`,;，。\\]{2,100}[^\s"'`,;，。\\.)}\]]))"""
        ),
        _is_password,
    ),
    _Rule(
        ("login", "credentials", "creds"),
        re.compile(
            rf"(?i:login|credentials|creds)(?:{_SIGN}|{_IS}| are )[\w.@-]{{2,60}} ?[/:] ?(?P<secret>[^\s,;]{{5,100}})"
        ),
        lambda match: bool(re.search(r"[\d!#$%&*]", match["secret"])) and not re.search(r"[/({<]", match["secret"]),
    ),
    _Rule(
        _PIN,
        re.compile(
            rf"(?<![A-Za-z])(?i:(?:{'|'.join(_PIN)})2?(?: code| number)?)(?:{_SIGN}|{_IS}| )(?:{_OPENING})?"
            r"(?P<secret>\d{3,8})(?![\w-]|\.\d)"
        ),
        lambda match: not match[0].lower().startswith("pin") or len(match["secret"]) > 3,
    ),
)

_DIGITS = re.compile(
    r"[2-6](?<![\w./#-].)\d{3}"
    r"(?:\d{9,15}|(?P<gap>[ .\u00a0-])(?:\d{4}(?P=gap)\d{4}(?P=gap)\d{4}|\d{6}(?P=gap)\d{4,5}))(?![\w/]|[.-]\d)",
    re.ASCII,
)
_ISSUER = re.compile(r"(?:4\d|5[1-5]|2[2-7]|35|6[0245])\d{14}|3[47]\d{13}|3[068]\d{12}")
_CARD_WORD = re.compile(r"(?i)card|visa|amex|\bcc|\bpan\b|karte|tarjeta|cart[eaã]|карт|卡|カード")
_OTHER_WORD = re.compile(
    r"(?i)order|track|invoice|ticket|serial|imei|\bref|account|gift|loyalty|(?:\b|_)id\b|(?-i:Id)\b"
)
_AFTER_CARD = re.compile(r"[ ,;|]{1,3}(?:(?i:exp\w{0,5})[.: ]{0,3})?\d\d ?/ ?\d{2,4}[ ,;|]{1,3}\d{3,4}\b")


def _cards(text: str) -> Iterator[_Span]:
    """One long number in ten passes the Luhn check by chance, so the nearest label counts too."""
    for match in _DIGITS.finditer(text):
        digits, before = re.sub(r"\D", "", match[0]), text[max(0, match.start() - 40) : match.start()]
        card, other = (max((m.end() for m in word.finditer(before)), default=0) for word in (_CARD_WORD, _OTHER_WORD))
        issued, checks = bool(_ISSUER.fullmatch(digits)), _passes_luhn(digits)
        if (issued or checks) if card > other else (issued and checks and (not other or match["gap"] == " ")):
            rest = _AFTER_CARD.match(text, match.end())
            yield match.start(), (rest or match).end(), CARD


def _passes_luhn(digits: str) -> bool:
    return sum(sum(divmod(int(digit) * (1 + at % 2), 10)) for at, digit in enumerate(reversed(digits))) % 10 == 0
