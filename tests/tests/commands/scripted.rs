//! The steps that bring their own reply, for commands and versions that no server here has.

use std::{
    io::{BufReader, Write},
    net::{Ipv4Addr, TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

use resplet_embassy::Protocol;
use resplet_tests::redis::{self, Parser};

use crate::steps::{Runner, SCENARIOS, choose};

pub fn on_scripted_replies(runner: Runner) {
    let numbers = choose(|step| step.scripted);
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let port = listener.local_addr().unwrap().port();
    let requests = Arc::new(Mutex::new(Vec::new()));
    let (shared, script) = (Arc::clone(&requests), numbers.clone());
    thread::spawn(move || {
        for stream in listener.incoming() {
            let (requests, script) = (Arc::clone(&shared), script.clone());
            thread::spawn(move || serve(&stream.unwrap(), &script, &requests));
        }
    });

    let outcomes = runner(port, Protocol::Resp2, &numbers);
    let requests = requests.lock().unwrap();
    assert_eq!(outcomes.len(), numbers.len());
    for (index, outcome) in outcomes.iter().enumerate() {
        let step = &SCENARIOS.steps[numbers[index]];
        assert!(step.accepts(outcome), "{}", step.complaint(outcome));
        assert_eq!(requests[index], step.request, "{}", step.place);
    }
}

/// Answers each request with the script's next reply, in which a space stands for CR LF.
fn serve(mut stream: &TcpStream, script: &[usize], requests: &Mutex<Vec<String>>) {
    let (mut parser, mut reader) = (Parser::new(), BufReader::new(stream));
    while let Ok(request) = parser.parse_value(&mut reader) {
        let request = redis::from_redis_value::<Vec<String>>(request)
            .unwrap()
            .join(" ");
        let mut requests = requests.lock().unwrap();
        let mut reply = "+PONG";
        if request != "PING" {
            reply = &SCENARIOS.steps[script[requests.len()]].reply;
            requests.push(request);
        }
        stream
            .write_all((reply.replace(' ', "\r\n") + "\r\n").as_bytes())
            .unwrap();
    }
}
