//! Secrets that a name, a URL or a command gives away. `§` stands for the secret.

use crate::assert_redacts;
use crate::samples::build;

#[track_caller]
fn check(templates: &[&str], secrets: &[&str]) {
    for template in templates {
        for secret in secrets {
            assert_redacts(&template.replace('§', secret), &template.replace('§', "REDACTED"));
        }
    }
}

#[test]
fn passwords_need_not_look_random() {
    let templates = [
        "DB_PASSWORD=§",
        "PASS=§",
        "export PGPASSWORD='§' && psql",
        "DB_PASS=§; make",
        "password = \"§\"",
        "password: §",
        "  POSTGRES_PASSWORD: § # local",
        "     7→  password: §\n     8→  port: 5432",
        "spring.datasource.password=§",
        "{\"user\": \"app\", \"password\": \"§\"}",
        "'password' => '§',",
        "config[\"password\"] = \"§\"",
        "const PASSWORD: &str = \"§\";",
        "var password string = \"§\"",
        "dbPassword := \"§\"",
        "<password>§</password>",
        "Server=db;User Id=app;Password=§;Encrypt=true",
        "Driver=x;Pwd=§;Uid=app",
        "jdbc:mysql://db/app?user=app&password=§&ssl=true",
        "${DB_PASSWORD:-§}",
        "ENV DB_PASSWORD §",
        "- name: DB_PASSWORD\n  value: §",
        "t.Setenv(\"DB_PASSWORD\", \"§\")",
        "tool --password=§ --verbose",
        "tool --password '§' --verbose",
    ];
    check(
        &templates,
        &[
            "hunter2",
            "swordfish",
            "river-copper-maple",
            "u.$rL%sn&J=e_",
            "Tr0ub4dor&3",
            "xK9#mP2$vL5(nQ8",
        ],
    );
}

#[test]
fn a_quoted_password_may_hold_spaces_and_quotes() {
    check(
        &["password = \"§\";"],
        &["correct horse battery staple", r#"ab\"cd 12"#, "mot-de-passé"],
    );
}

#[test]
fn keys_and_tokens_under_their_names() {
    let templates = [
        "aws_secret_access_key = §",
        "SECRET_KEY_BASE=§",
        "STRIPE_KEY=§",
        "apiKey: '§',",
        "client_secret=§&grant_type=code",
        "x-api-key: §",
        "curl -H \"X-Auth-Token: §\" localhost",
        "token := \"§\"",
        "//registry.example.org/:_authToken=§",
        "AccountName=app;AccountKey=§;EndpointSuffix=core",
        "tool --api-key § run",
        "[\"--token\", \"§\"]",
        "the token: §.",
        "https://example.org/file?sv=1&sig=§&se=2",
        "Cookie: theme=dark; session=§; lang=en",
    ];
    let secrets =
        ["{alnum 32}", "{hex 32}", "{base64 43}=", "{lower 24}", "{letters 20}", "{alnum 700}"];
    let secrets = secrets.map(|description| build(description, 3));
    check(&templates, &secrets.each_ref().map(String::as_str));
}

#[test]
fn weak_secrets_under_strong_names() {
    let templates = ["JWT_SECRET=§", "client_secret: \"§\"", "API_TOKEN='§'"];
    check(&templates, &["keyboardcat", "my-super-secret-key", "s3cr3t-v4lue", &build("{uuid}", 0)]);
}

#[test]
fn authorization_headers() {
    let templates = [
        "Authorization: Bearer §",
        "-H 'authorization: token §'",
        "Proxy-Authorization: Basic §",
        "{\"Authorization\": \"Bearer §\"}",
        "req.Header.Set(\"Authorization\", \"Bearer §\")",
        "Authorization: §",
        "send bearer § with it",
    ];
    check(&templates, &[&build("{alnum 40}", 0), &build("{base64 30}==", 1)]);
}

#[test]
fn passwords_in_urls() {
    let templates = [
        "postgres://app:§@db.internal:5432/app",
        "redis://:§@cache:6379",
        "mongodb+srv://app:§@cluster.example.org/?w=1",
        "git clone https://me%40example.org:§@example.org/a/b.git",
        "smtp://me@example.org:§@mail.example.org",
        "app:§@tcp(db:3306)/app",
        "jdbc:oracle:thin:app/§@db:1521/app",
    ];
    check(&templates, &["hunter2", "p%40ss:w0rd", "p@ss#w0rd!", "123456"]);
    check(&templates[..1], &[&build("{alnum 12}/{alnum 14}", 0)]);
    let token = build("{hex 40}", 0);
    check(&["https://§@example.org/a.git", "https://§:x-oauth-basic@example.org"], &[&token]);
}

#[test]
fn passwords_in_commands() {
    let templates = [
        "curl -s -u admin:§ https://example.org",
        "curl https://example.org \\\n  --user \"admin:§\"",
        "mysql -u root -p§ app",
        "mysqldump -p'§' app",
        "sshpass -p § ssh -p 2222 host",
        "docker login -u me -p § registry",
        "redis-cli -h cache -a § ping",
        "openssl rsa -passin pass:§ -in a.pem",
        "CREATE USER app IDENTIFIED BY '§';",
        "alter role app with password '§';",
        "machine example.org login me password §",
        "tool --password § run",
    ];
    check(&templates, &["hunter2", "Tr0ub4dor#3"]);
}

#[test]
fn a_secret_after_a_long_run_of_names() {
    let secret = build("{alnum 32}", 1);
    for name in ["token=", "a_key=", "cookie=", "cookie:a="] {
        let run = name.repeat(500);
        check(&[&format!("{run}&api_key=§"), &format!("{run}\nCookie: session=§")], &[&secret]);
    }
}

#[test]
fn colour_codes_hide_nothing() {
    let (redactor, value) = (backtrail_redact::Redactor::default(), ["Xk29fj", "q0zzP12"]);
    let coloured = |[head, tail]: [&str; 2], middle: &str| {
        format!("\x1b[01;31m\x1b[KAPI_KEY\x1b[m\x1b[K={head}{middle}{tail}\x1b[0m \x1b[2J")
    };
    let (text, clean) = (coloured(value, "\x1b[1m"), coloured(["REDACTED", ""], ""));
    assert_eq!(*redactor.text(&text).unwrap(), clean);
    let json = |text: &str| serde_json::json!([text]).to_string();
    let line = json(&text);
    let line = redactor.line(line.as_bytes(), &Default::default(), &mut Default::default());
    assert_eq!(**line.unwrap(), *json(&clean).as_bytes());
}
