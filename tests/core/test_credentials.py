import pytest

from fourfold.core.text.credentials import redacted

RANDOM = "x9Qw7Zr2Lm8Kp4Vb6Tn3Hs5Jd1Fg0Ac8Ye2Ui"  # Keys are put together here, so that no scanner takes them for real.

SECRETS = [
    ("Why is {} rejected?", "sk-ant-" + "api03-" + RANDOM),
    ("stripe.api_key = '{}'", "sk_" + "live_" + RANDOM),
    ("git push with {} fails", "ghp" + "_" + RANDOM),
    ("id {}", "AKIA" + "IOSFODNN7EXAMPLE"),
    ("AWS_SECRET_ACCESS_KEY={}\n", "wJalrXUtnFEMI/K7MDENG/bPxRfiCY" + "EXAMPLEKEY"),
    ("cookie {};", "eyJhbGciOiJIUzI1NiJ9." + "eyJzdWIiOiIxMjM0NSJ9." + RANDOM),
    ("Authorization: Bearer {}", RANDOM),
    ('{{"access_token": "{}", "expires": 60}}', RANDOM),
    ("İstanbul: my API key is {}.", RANDOM),
    ("postgres://app:{}@db.internal/shop", "s3cr@t"),
    ("Here:\n{}\nThanks", f"-----BEGIN RSA PRIVATE KEY-----\n{RANDOM}\nAb==\n-----END RSA PRIVATE KEY-----"),
    ("My password is {}.", "swordfish"),
    ("The password for the office wifi is {} and it fails", "Tr0ub4dor&3"),
    ("I changed my password to {}, ok?", "hunter2"),
    ("Mein Passwort ist {}", "Sommer2026!"),
    ("我的密码是{}。", "abc12345"),
    ("DB_PASSWORD={}\nDB_HOST=db", "swordfish"),
    ('{{"password": "{}"}}', "correct horse battery"),
    ("mysql --password {} shop", "hunter22"),
    ("the db pw is {}", "Xk9#mmP2"),
    ("login for the deploy box is admin / {} now", "hunter2!"),
    ("and the code on the back is {}", "737"),
    ("My PIN is {}.", "4821"),
    ("the CVV is {}", "737"),
]


@pytest.mark.parametrize(("form", "secret"), SECRETS)
def test_a_credential_goes_and_the_words_around_it_stay(form, secret):
    clean = redacted(form.format(secret))
    assert clean == form.format("[credential]")
    assert redacted(clean) == clean


@pytest.mark.parametrize(
    ("text", "clean"),
    [
        ("My card is 4111 1111 1111 1111, CVV 737.", "My card is [card number], CVV [credential]."),
        ("5555555555554444", "[card number]"),
        ("Pay the order with 4242 4242 4242 4242 12/28 123 please", "Pay the order with [card number] please"),
        ("Amex 3782-822463-10005", "Amex [card number]"),
        ("card number 4111111111111112, I think", "card number [card number], I think"),
    ],
)
def test_a_card_number_goes_with_its_security_code(text, clean):
    assert redacted(text) == clean


@pytest.mark.parametrize(
    "text",
    [
        "Order 4111111111111111 and tracking number 9400111899223344556677 for credit_card_7815826",
        "commit 3f786850e387550fdab836ed7e6dc881de23001b, id 123e4567-e89b-12d3-a456-426614174000",
        "ratio 0.4111111111111111 at 1767225600000000 in /var/run/4111111111111111/task-runner-2026-01-01-abcdef",
        "def login(user: str, password: str, token: Token | None = None):\n    self.password = password",
        "connect(password=settings.db_password, api_key=os.environ['API_KEY'], token=get_token_v2_from(a1b2))",
        "password = None\nif password == other: pass\nPASSWORD_FIELD = 'password'",
        'url = f"postgres://{user}:{password}@{host}"\nDB_PASSWORD=${DB_PASSWORD}',
        f'{{"next_page_token": "{RANDOM}", "key": "{RANDOM}"}}',
        "My password is wrong. The password is expired. The password is 12 characters long.",
        "I need a password to log in.",
        "My locker code is 774199, and GPIO pin 13 is spinning 4000 times.",
    ],
)
def test_ids_hashes_code_and_talk_about_passwords_stay(text):
    assert redacted(text) is text
