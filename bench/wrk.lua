-- Prints what src/Site.php reads. Times are microseconds.
function done(summary, latency)
    local errors = summary.errors
    print(string.format("served %d in %d p99 %d errors %d", summary.requests, summary.duration, latency:percentile(99),
        errors.connect + errors.read + errors.write + errors.status + errors.timeout))
end
