"""What changed at a date (`effect`), and which way a record is going (`trend`)."""
