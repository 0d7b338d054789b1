use super::*;

fn overlaid(text: &str) -> Result<Prices, PriceError> {
    let mut prices = Prices::built_in();
    prices.overlay(&Value::Table(text.parse().unwrap())).map(|()| prices)
}

#[test]
fn the_built_in_table_passes_the_checks_for_a_users() {
    let file: Table = include_str!("prices.toml").parse().unwrap();
    let mut prices = Prices::built_in();
    prices.overlay(&file["prices"]).unwrap();
    assert_eq!(prices.layers[0], prices.layers[1]);
}

#[test]
fn a_model_is_found_wherever_it_runs() {
    let prices = Prices::built_in();
    for (spelled, listed) in [
        ("claude-opus-4-5-20251101", "claude-opus-4-5"),
        ("Claude-Opus-4.6[1m]", "claude-opus-4-6"),
        ("claude-opus-4-20250514", "claude-opus-4"),
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", "claude-sonnet-4-5"),
        ("arn:aws:bedrock:eu:1:profile/global.anthropic.claude-opus-4-6-v1", "claude-opus-4-6"),
        ("publishers/anthropic/models/claude-3-5-sonnet-v2@20241022", "claude-3-5-sonnet"),
        ("claude-3-5-haiku-latest", "claude-3-5-haiku"),
        ("openrouter/openai/gpt-5.1-2025-11-13", "gpt-5-1"),
        ("gpt-4o-2024-08-06", "gpt-4o"),
        ("gpt-4o-2024-05-13", "gpt-4o-2024-05-13"),
        ("models/gemini-2.5-pro", "gemini-2-5-pro"),
    ] {
        let is_listed = |found: &Price| std::ptr::eq(found, &prices.layers[0][listed]);
        assert!(prices.find(spelled).is_some_and(is_listed), "{spelled}");
    }
}

#[test]
fn no_price_is_guessed_from_a_family() {
    let prices = overlaid("deepseek = { input = 1, output = 1 }").unwrap();
    for name in [
        "claude-opus-4-9",
        "claude-opus-4-6-fast",
        "opus",
        "gpt-5-turbo",
        "gpt-5.12",
        "my-gpt-5",
        "gpt-5:free",
        "gemini-flash-latest",
        "deepseek-v3",
        "",
    ] {
        assert_eq!(prices.find(name), None, "{name}");
    }
}

#[test]
fn a_name_with_any_other_letters_around_it_is_unknown() {
    let (prices, mut random) = (Prices::built_in(), fastrand::Rng::with_seed(7));
    let pieces = ["-", ".", "@", ":", "20", "1", "v", "[1m]", "é", "界", "-latest", "-20250101"];
    for _ in 0..2000 {
        let noise: String =
            (0..random.usize(..6)).map(|_| random.choice(pieces).unwrap()).collect();
        assert_eq!(prices.find(&format!("gpt-5-x{noise}")), None, "{noise}");
        assert_eq!(prices.find(&format!("{noise}/gpt-5")), prices.find("gpt-5"), "{noise}");
    }
}

#[test]
fn a_wrong_price_is_explained() {
    for (text, reason) in [
        ("m = 3", "expected a table with `input` and `output`"),
        ("m = { input = 1 }", "missing field `output`"),
        ("m = { input = '1', output = 1 }", "in `input`"),
        ("m = { input = 1, output = 1, cached = 1 }", "unknown field `cached`"),
        ("m = { input = -1, output = 1 }", "from 0 to"),
        ("m = { input = 1, output = nan }", "from 0 to"),
        ("m-5.1 = { input = 1, output = 1 }", "needs quotes"),
        ("m = { input = 1, output = 1 }\nM = { input = 1, output = 1 }", "another spelling"),
        (
            "m = { input = 1, output = 1, long = { above = 5, input_factor = 2, output_factor = 2 } }",
            "one of [100000, 128000, 200000, 272000]",
        ),
    ] {
        let message = overlaid(text).unwrap_err().to_string();
        assert!(message.contains(reason), "{text}: {message}");
    }
}
