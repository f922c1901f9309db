//! What connection strings and options mean, and how faults in them are reported.
