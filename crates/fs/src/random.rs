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
