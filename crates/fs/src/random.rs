/// Returns bytes from the operating system's generator, for ids and keys.
pub fn random_bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("every supported system has a random number generator");
    bytes
}

/// Returns `N` random bytes as twice as many lowercase hex digits.
pub fn random_hex<const N: usize>() -> String {
    hex::encode(random_bytes::<N>())
}

/// Makes up a random UUID.
pub fn random_uuid() -> String {
    spell_uuid(random_bytes(), 4)
}

/// Marks `bytes` as a UUID of one version, and spells it.
pub fn spell_uuid(mut bytes: [u8; 16], version: u8) -> String {
    (bytes[6], bytes[8]) = (bytes[6] & 0x0f | version << 4, bytes[8] & 0x3f | 0x80);
    let hex = hex::encode(bytes);
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}
