//! Text that stands where secrets do, and must stay readable.

use crate::assert_redacts;
use crate::samples::build;

#[track_caller]
fn assert_kept(texts: &[&str]) {
    for text in texts {
        assert_redacts(text, text);
    }
}

#[test]
fn code() {
    assert_kept(&[
        "token := getToken()",
        "password = os.environ[\"DB_PASSWORD\"]",
        "apiKey: process.env.API_KEY,",
        "connect(user=user, password=password)",
        "connect(password=args.pw2)",
        "self.username, self.password = credentials",
        "self.password = credentials",
        "Password: cfg.Database.Password,",
        "let secret = base64::decode(input)?;",
        "if password == \"hunter2\" {",
        "const redactUrlPassword = (value, replacement) => {",
        "print(\"Password: \" + name + \"!\")",
        "accessToken: oauth2AccessToken",
        "OID_CLIENT_AUTH = ExtendedKeyUsageOID.CLIENT_AUTH",
        "fields = [\"passwd:shell\"]",
        "re.compile(r'Credential=(?P<access_key>\\w+)/\\d+/')",
    ]);
}

#[test]
fn types() {
    assert_kept(&[
        "password: string;",
        "  password: String,",
        "pub api_key: Option<String>,",
        "pub pw_passwd: *const c_char,",
        "secret: Uint8Array",
        "Password string `json:\"password\"`",
        "password VARCHAR(255) NOT NULL",
        &build("\"AWS::IAM::AccessKey\": \"{hex 16}\"", 0),
    ]);
}

#[test]
fn test_verdicts() {
    assert_kept(&[
        "--- PASS: TestParseTranscript (0.00s)",
        "--- PASS: TestShouldSkipJSONLField/id (0.00s)",
        "--- PASS: TestExplainCmd_HasRawTranscriptFlag (0.00s)",
        "    --- PASS: TestIsShadowBranch/7_hex_chars (0.00s)",
    ]);
}

#[test]
fn placeholders() {
    assert_kept(&[
        "API_KEY=your-api-key-here",
        "export GH_TOKEN=\"github_pat_xxxx\"",
        "POSTHOG_API_KEY=phc_xxxxx go build",
        "GITHUB_TOKEN=${{ secrets.GITHUB_TOKEN }}",
        "PASSWORD=$DB_PASSWORD",
        "TOKEN=$(gh auth token)",
        "password: <password>",
        "password: \"********\"",
        "OPENAI_API_KEY=sk-...",
        "apiKey = \"disabled\"",
        "token: \"test-token-for-ci\"",
        "Authorization: Bearer $TOKEN",
        "Authorization: Bearer <token>",
        "postgres://user:password@localhost/db",
        "postgres://%s:%s@%s/%s",
        "socks5h://<username>:<password>@proxy-host",
        "<protocol>://[<user>[:<password>]@]<hostname>",
        &format!("ghp_{}", "x".repeat(36)),
        "sk-proj-put-the-key-from-the-dashboard-in-this-place",
    ]);
}

#[test]
fn names_of_secrets_and_their_places() {
    assert_kept(&[
        "ACCESS_KEY = 'aws_access_key_id'",
        "const passwordEnv = \"DB_PASSWORD\"",
        "api_key: \"OPENAI_API_KEY\"",
        "PASSWORD_FILE=/run/secrets/db",
        "private_key = \"~/.ssh/id_ed25519\"",
        "GOOGLE_APPLICATION_CREDENTIALS=keys/service-account-2.json",
        "PWD=/srv/app",
        "token_url: https://example.org/oauth2/token",
        "max_tokens: 128000",
    ]);
}

#[test]
fn prose() {
    assert_kept(&[
        "password: \"Enter your password\"",
        "Reset the password: click the link in the mail.",
        "Use the --password option to log in.",
        "Authorization: Basic authentication is not supported",
        "return the library identified by 'name'.",
        "mysql -u root -p app",
    ]);
}

#[test]
fn ids_hashes_paths_and_urls_however_random() {
    for description in [
        "commit {hex 40}",
        "toolu_01{alnum 22}",
        "\"key\": \"{uuid}\"",
        "cache_key = \"{hex 64}\"",
        "PUBLIC_KEY={base64 43}=",
        "nextPageToken: \"{alnum 40}\"",
        "integrity sha512-{base64 86}==",
        "/var/folders/{lower 2}/{lower 30}/T/TestRewind{digits 10}/001",
        "https://docs.example.org/d/{url64 44}/edit",
        "{base64 60}/EAAA{alnum 120}+{base64 20}",
    ] {
        assert_kept(&[&build(description, 0)]);
    }
    assert_kept(&[
        "ssh://git@example.org:22/a/b.git",
        "http://localhost:4873/@scope/package",
        "http://localhost:3000?to=me@example.org",
    ]);
}
