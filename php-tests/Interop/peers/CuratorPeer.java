// A Curator client for the interoperability tests. Each line of input is `verb kind path [argument]`,
// and gets one line of JSON.

import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.FileWriter;
import java.io.InputStreamReader;
import java.util.*;
import java.util.concurrent.*;
import org.apache.curator.framework.*;
import org.apache.curator.framework.recipes.atomic.DistributedAtomicLong;
import org.apache.curator.framework.recipes.barriers.DistributedBarrier;
import org.apache.curator.framework.recipes.leader.*;
import org.apache.curator.framework.recipes.locks.*;
import org.apache.curator.framework.recipes.queue.SimpleDistributedQueue;
import org.apache.curator.retry.RetryNTimes;
import org.apache.curator.x.discovery.*;

public class CuratorPeer {
    private static final RetryNTimes RETRY = new RetryNTimes(10, 100);
    private static final TimeUnit MS = TimeUnit.MILLISECONDS;
    private static final int LEASES = 2;

    private final CuratorFramework client;
    private final Map<String, InterProcessMutex> mutexes = new HashMap<>();
    private final Map<String, InterProcessReadWriteLock> pairs = new HashMap<>();
    private final Map<String, LeaderLatch> latches = new HashMap<>();
    private final Map<String, LeaderSelector> selectors = new HashMap<>();
    private final ExecutorService crowd = Executors.newCachedThreadPool();
    private volatile boolean crowding;
    private final Deque<Lease> leases = new ArrayDeque<>();

    private CuratorPeer(String servers) {
        client = CuratorFrameworkFactory.newClient(servers, RETRY);
        client.start();
    }

    public static void main(String[] arguments) throws Exception {
        var peer = new CuratorPeer(arguments[0]);
        var json = new ObjectMapper();
        var input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; ) {
            String[] words = (line + " ").split(" ", 4);
            System.out.println(json.writeValueAsString(peer.obey(words[0], words[1], words[2], words[3].trim())));
        }
        peer.client.close();
        System.exit(0);
    }

    private Object obey(String verb, String kind, String path, String argument) throws Exception {
        switch (verb + " " + kind) {
            case "acquire semaphore":
                Lease lease = new InterProcessSemaphoreV2(client, path, LEASES).acquire(Long.parseLong(argument), MS);
                return lease != null && leases.add(lease);
            case "release semaphore":
                leases.removeLast().close();
                return true;
            case "acquire election":
                var latch = new LeaderLatch(client, path, "curator");
                latch.start();
                latches.put(path, latch);
                return latch.await(Long.parseLong(argument), MS) || !(boolean) obey("release", kind, path, "");
            case "release election":
                latches.remove(path).close();
                return true;
            case "list election":
                return new LeaderLatch(client, path).getParticipants().stream().map(Participant::getId).toArray();
            case "acquire selector":
                var leading = new CountDownLatch(1);
                var selector = new LeaderSelector(client, path, new LeaderSelectorListenerAdapter() {
                    public void takeLeadership(CuratorFramework ignored) throws Exception {
                        leading.countDown();
                        Thread.currentThread().join();
                    }
                });
                selector.start();
                selectors.put(path, selector);
                return leading.await(Long.parseLong(argument), MS) || !(boolean) obey("release", kind, path, "");
            case "release selector":
                selectors.remove(path).close();
                return true;
            // So many threads take the lock again and again, until they are told to stop.
            case "start crowd":
                crowding = true;
                for (int thread = Integer.parseInt(argument); thread > 0; thread--) {
                    var mutex = new InterProcessMutex(client, path);
                    crowd.submit(() -> {
                        while (crowding) {
                            mutex.acquire();
                            mutex.release();
                        }
                        return null;
                    });
                }
                return true;
            case "stop crowd":
                crowding = false;
                return true;
            case "register service":
                discovery(path).registerService(ServiceInstance.builder().name("web").id("curator")
                    .address("java1").port(8080).sslPort(8443).payload(argument).build());
                return true;
            case "list service":
                return discovery(path).queryForInstances("web").stream()
                    .sorted(Comparator.comparing(ServiceInstance::getId))
                    .map(one -> Arrays.asList(one.getId(), one.getAddress(), one.getPort(), one.getSslPort(),
                        one.getServiceType(), String.valueOf(one.getPayload())))
                    .toArray();
            case "add counter":
                return new DistributedAtomicLong(client, path, RETRY).add(Long.parseLong(argument)).postValue();
            case "raise barrier":
                new DistributedBarrier(client, path).setBarrier();
                return true;
            case "wait barrier":
                return new DistributedBarrier(client, path).waitOnBarrier(Long.parseLong(argument), MS);
            case "put queue":
                return new SimpleDistributedQueue(client, path).offer(argument.getBytes());
            case "take queue":
                return new String(new SimpleDistributedQueue(client, path).take());
            default:
                return obey(verb, lock(kind, path), argument);
        }
    }

    private Object obey(String verb, InterProcessMutex lock, String argument) throws Exception {
        switch (verb) {
            case "acquire":
                return lock.acquire(Long.parseLong(argument), MS);
            case "release":
                lock.release();
                return true;
            case "contend":
                String[] roundsAndFile = argument.split(" ", 2);
                try (var journal = new FileWriter(roundsAndFile[1], true)) {
                    for (int round = Integer.parseInt(roundsAndFile[0]); round > 0; round--) {
                        lock.acquire();
                        journal.append("(peer").flush();
                        client.checkExists().forPath("/");
                        journal.append(")").flush();
                        lock.release();
                    }
                }
                return true;
            default:
                throw new IllegalArgumentException(verb);
        }
    }

    private InterProcessMutex lock(String kind, String path) {
        if (kind.equals("lock")) {
            return mutexes.computeIfAbsent(path, key -> new InterProcessMutex(client, key));
        }
        var pair = pairs.computeIfAbsent(path, key -> new InterProcessReadWriteLock(client, key));
        return kind.equals("read") ? pair.readLock() : pair.writeLock();
    }

    private ServiceDiscovery<Object> discovery(String path) {
        return ServiceDiscoveryBuilder.builder(Object.class).client(client).basePath(path).build();
    }
}
