import pytest
from hypothesis import given
from hypothesis import strategies as st

from tersely.support.secrets import has_secret, mask

RANDOM = "q7Zk2Lm9Xw4Rt8Bn3Vc6Hy1Jd5Fs0GpAe7Ui"

# Put together here, so that this file doesn't trip a secret scanner.
SHAPES = [
    *(prefix + RANDOM for prefix in ("sk-", "sk-ant-", "sk-proj-", "sk_live_", "ghp_", "github_pat_", "glpat-", "hf_")),
    *(prefix + RANDOM for prefix in ("npm_", "AIza", "xoxb-1")),
    "AKIA" + RANDOM[:16].upper(),
    f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}",
]
PLACES = [
    "DB_PASSWORD={}",
    "export GITHUB_TOKEN='{}'",
    'STRIPE_KEY="{}" ./deploy',
    "aws_secret_access_key = {}",
    "password: {}",
    '{{"client_secret": "{}", "user": "app"}}',
    '{{\\"api_key\\": \\"{}\\"}}',
    "connect(password='{}', port=5432)",
    "<password>{}</password>",
    "postgresql://app:{}@db.example.org/app",
    "GET /v1/items?access_token={}&page=2",
    'curl -H "Authorization: Bearer {}" https://example.org',
    "> authorization: Basic {}",
    "X-Api-Key: {}",
    "Cookie: session={}",
    "curl -u app:{} https://example.org",
    "deploy --api-key {} --verbose",
    "mysql -u root -p{} app",
    "docker login -u app -p {} example.org",
    "sshpass -p {} ssh example.org",
    "redis-cli -a {} ping",
    "machine example.org\n  login app\n  password {}",
    "CREATE USER app IDENTIFIED BY '{}';",
    "//example.org/:_authToken={}",
    "password: `{}`",
    "**Password:** {}",
    "- **API key**: `{}`",
    "`password`: {}",
    "<b>Password:</b> {}",
    "| Password | `{}` | for staging |",
    "The admin password is {} until May",
    "password：{}",
    "- name: DB_PASSWORD\n  value: {}",
    '- name: "GITHUB_TOKEN"\r\n  value: "{}"',
    '{{"name": "DB_PASSWORD", "value": "{}"}}',
    '<add key="ApiKey" value="{}" />',
    "password: >-\n  {}\nuser: app",
    "Server=db;Password={};User Id=app",
    "machine example.org password {}",
]


@pytest.mark.parametrize("secret", SHAPES)
def test_a_known_shape_is_masked_wherever_it_stands(secret):
    assert mask(f"using {secret}, it failed") == "using [masked], it failed"


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("secret", ["hunter2", RANDOM, "$ecret9", "b1ack&white", "$wordfish"])
def test_a_value_is_masked_by_its_place_and_nothing_else_changes(place, secret):
    if "uthorization" in place and not secret.isalnum():
        secret = "tok-" + RANDOM  # a header's token has no such signs
    assert mask(place.format(secret)) == place.format("[masked]")


@pytest.mark.parametrize("end", ["\n", "\r\n", "\\n"])
def test_a_private_key_is_masked_even_when_cut_short(end):
    opening, line = "-----BEGIN PRIVATE " + "KEY-----", (RANDOM * 2)[:64]
    assert RANDOM not in mask(end.join([opening, line, line]))
    assert "QUJD" not in mask(end.join([opening, line, "QUJDRA==", opening.replace("BEGIN", "END")]))


@pytest.mark.parametrize(
    "text",
    [
        "export API_KEY=$OTHER_KEY",
        "password: ${{ secrets.PASSWORD }}",
        'curl -H "Authorization: Bearer $TOKEN" https://example.org',
        "API_KEY=<your key>",
        "def login(password: str, token=None):",
        "password = getpass()",
        'api_key = os.environ["API_KEY"]',
        "let secret_key = SecretKey::from_slice(bytes);",
        "secret: *secret,",
        "SyntaxError: Unexpected token: }",
        "sorted(rows, key=len)",
        "SORT_KEY=name",
        "  --password PASSWORD   the password to use",
        "12 passed, 0 failed",
        "- name: DB_PASSWORD\n  valueFrom:\n    secretKeyRef:\n      key: password",
        "- name: LOG_LEVEL\n  value: debug",
        "| password | required | the user's password |",
        "The password is stored as a hash.",
        "the default password policy",
        "'password' => $password,",
        "commit 3f786850e387550fdab836ed7e6dc881de23001b",
        "http://localhost:8080/users/a@example.org",
        "pip install scikit-learn task-runner-for-very-long-names",
    ],
)
def test_talk_of_secrets_is_left_alone(text):
    assert not has_secret(text)


@given(st.text(), st.sampled_from(PLACES), st.text())
def test_no_surrounding_text_hides_a_secret(before, place, after):
    text = f"İ{before}\n{place.format(RANDOM)}\n{after}"
    assert RANDOM not in mask(text)
    assert mask(text).count("\n") == text.count("\n")
    assert mask(mask(text)) == mask(text)
