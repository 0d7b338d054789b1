use backtrail_agents::{Agent, Extent, HookCall, all, by_content, is_safe_id};
use backtrail_fs::Environment;
use bstr::ByteSlice as _;

/// The agent that wrote it can read and mend it, and so can one other.
pub(crate) fn read_transcript(input: &[u8]) {
    let other = all()[input.len() % all().len()];
    by_content(input).into_iter().chain([other]).for_each(|agent| read_as(agent, input));
}

fn read_as(agent: &dyn Agent, input: &[u8]) {
    agent.hear(&mut &*input, 1, &mut |_| Ok(())).unwrap();
    for extent in [Extent::Remembered, Extent::Kept] {
        let read = agent.conversation(&input, extent, &mut |message, _| {
            message.tool_calls.iter().for_each(|call| _ = agent.effect(call));
            Ok(())
        });
        read.unwrap();
    }
    agent.planting().survey(&mut &*input, "session").unwrap();
    let mut mended = Vec::new();
    agent.planting().mend(&input, input.len().is_multiple_of(2), Some(&mut mended)).unwrap();
    agent.digest(&mut &*mended, 1, None).unwrap();
}

/// Each line is a payload, from which no agent takes an id that is unsafe as a file name.
pub(crate) fn read_payloads(input: &[u8]) {
    let env = Environment::default();
    for (payload, agent) in input.lines().flat_map(|it| all().iter().map(move |agent| (it, agent)))
    {
        // Some agents name the event in the hook's command. Here it stands before the payload.
        let (event, payload) = payload.split_at(payload.find_byte(b'{').unwrap_or(0));
        let event = event.to_str().ok().filter(|name| !name.is_empty());
        if let Ok(Some(event)) = agent.parse_hook(&HookCall { env: &env, event, payload }) {
            assert!(is_safe_id(&event.session_id));
        }
    }
}
