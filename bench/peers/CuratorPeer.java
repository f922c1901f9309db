// Curator as a worker. bench/README.md has the protocol.

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.api.transaction.CuratorOp;
import org.apache.curator.framework.recipes.cache.CuratorCache;
import org.apache.curator.framework.recipes.cache.CuratorCacheListener;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.retry.RetryOneTime;
import org.apache.zookeeper.Op;
import org.apache.zookeeper.Watcher;
import org.apache.zookeeper.ZooKeeper;

public final class CuratorPeer {
    private static final byte[] SMALL_VALUE = new byte[16];
    private static final int SAFE_BATCH = 63;

    private final AtomicInteger stamped = new AtomicInteger();
    private final List<CuratorFramework> waiterSessions = new ArrayList<>();
    private long[] stamps;
    private String address;
    private CuratorFramework client;
    private CuratorCache cache;

    public static void main(String[] arguments) throws Exception {
        CuratorPeer peer = new CuratorPeer();
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        System.out.println("connect connect-tls get exists set children many small multi lock cached contend watch");
        for (String line; (line = input.readLine()) != null; ) {
            String[] words = line.split(" ");
            System.out.println(words.length == 1
                ? peer.stamps()
                : peer.run(words[0], Integer.parseInt(words[1]), words[2], Integer.parseInt(words[3])));
        }
        System.exit(0);
    }

    private void stamp() {
        stamps[stamped.getAndIncrement()] = System.nanoTime();
    }

    private String stamps() {
        return Arrays.stream(stamps, 0, stamped.get()).mapToObj(Long::toString).collect(Collectors.joining(" "));
    }

    private int run(String verb, int count, String path, int n) throws Exception {
        stamps = new long[count * (verb.equals("contend") ? n : 1) + 1];
        stamped.set(0);
        if (verb.equals("contend")) {
            return contend(count, path, n);
        } else if (verb.equals("watch")) {
            return watch(children(path, n));
        }
        Callable<Integer> step = step(verb, path, n);
        int result = -1;
        stamp();
        for (int done = 0; done < count; done++) {
            result = step.call();
            stamp();
        }
        return result;
    }

    private Callable<Integer> step(String verb, String path, int n) throws Exception {
        switch (verb) {
            case "connect":
            case "connect-tls":
                return () -> reconnect(path, verb.equals("connect-tls"), n);
            case "get":
                return () -> client.getData().forPath(path).length;
            case "exists":
                return () -> client.checkExists().forPath(path).getDataLength();
            case "set":
                byte[] value = new byte[n];
                return () -> client.setData().forPath(path, value).getDataLength();
            case "children":
                return () -> client.getChildren().forPath(path).size();
            case "many":
            case "small":
                List<String> read = children(path, n);
                return () -> readInBatches(read, verb.equals("many") ? SAFE_BATCH : n);
            case "multi":
                List<String> written = children(path, n);
                return () -> commit(written);
            case "lock":
                InterProcessMutex lock = new InterProcessMutex(client, path);
                return () -> {
                    lock.acquire();
                    lock.release();
                    return 1;
                };
            case "cached":
                fillCache(path);
                return () -> readCache(path, n);
            default:
                throw new IllegalArgumentException(verb);
        }
    }

    private static List<String> children(String path, int n) {
        return IntStream.range(0, n).mapToObj(child -> path + "/" + child).collect(Collectors.toList());
    }

    private CuratorFramework open() throws Exception {
        CuratorFramework session = CuratorFrameworkFactory.builder().connectString(address).sessionTimeoutMs(30_000)
            .retryPolicy(new RetryOneTime(1)).ensembleTracker(false).build();
        session.start();
        session.checkExists().forPath("/");
        return session;
    }

    private int reconnect(String newAddress, boolean tls, int result) throws Exception {
        if (cache != null) {
            cache.close();
            cache = null;
        }
        waiterSessions.forEach(CuratorFramework::close);
        waiterSessions.clear();
        if (client != null) {
            client.close();
        }
        System.setProperty("zookeeper.client.secure", Boolean.toString(tls));
        System.setProperty("zookeeper.clientCnxnSocket", "org.apache.zookeeper.ClientCnxnSocket" + (tls ? "Netty" : "NIO"));
        System.setProperty("zookeeper.ssl.trustStore.location", System.getenv("BENCH_CA"));
        address = newAddress;
        client = open();
        return result;
    }

    /** Curator does not wrap multiRead, but the client beneath it has it. All batches are sent together. */
    private int readInBatches(List<String> paths, int size) throws Exception {
        ZooKeeper zk = client.getZookeeperClient().getZooKeeper();
        AtomicInteger read = new AtomicInteger();
        Semaphore answered = new Semaphore(0);
        int earlier = (paths.size() - 1) / size;
        for (int batch = 0; batch < earlier; batch++) {
            zk.multi(reads(paths.subList(batch * size, (batch + 1) * size)), (code, path, context, results) -> {
                read.addAndGet(results.size());
                answered.release();
            }, null);
        }
        // A synchronous call passes through one thread less.
        read.addAndGet(zk.multi(reads(paths.subList(earlier * size, paths.size()))).size());
        answered.acquire(earlier);
        return read.get();
    }

    private static List<Op> reads(List<String> paths) {
        return paths.stream().map(Op::getData).collect(Collectors.toList());
    }

    private int commit(List<String> paths) throws Exception {
        List<CuratorOp> steps = new ArrayList<>(paths.size());
        for (String path : paths) {
            steps.add(client.transactionOp().setData().forPath(path, SMALL_VALUE));
        }
        return client.transaction().forOperations(steps).size();
    }

    private void fillCache(String path) throws InterruptedException {
        if (cache == null) {
            CountDownLatch filled = new CountDownLatch(1);
            cache = CuratorCache.build(client, path);
            cache.listenable().addListener(CuratorCacheListener.builder().forInitialized(filled::countDown).build());
            cache.start();
            filled.await();
        }
    }

    private int readCache(String path, int reads) {
        int hits = 0;
        for (int read = 0; read < reads; read++) {
            hits += cache.get(path).get().getData() == null ? 0 : 1;
        }
        return hits;
    }

    private int contend(int turns, String path, int waiters) throws Exception {
        // Kept for the next round, since a JVM closes only ten sessions a second.
        while (waiterSessions.size() < waiters) {
            waiterSessions.add(open());
        }
        List<Callable<Integer>> tasks = new ArrayList<>();
        for (CuratorFramework session : waiterSessions.subList(0, waiters)) {
            tasks.add(() -> {
                InterProcessMutex lock = new InterProcessMutex(session, path);
                for (int turn = 0; turn < turns; turn++) {
                    lock.acquire();
                    stamp();
                    lock.release();
                }
                return 1;
            });
        }
        ExecutorService threads = Executors.newCachedThreadPool();
        int finished = 0;
        for (Future<Integer> waiter : threads.invokeAll(tasks)) {
            finished += waiter.get();
        }
        threads.shutdown();
        return finished;
    }

    private int watch(List<String> paths) throws Exception {
        AtomicInteger outstanding = new AtomicInteger(paths.size());
        CountDownLatch armed = new CountDownLatch(paths.size());
        CountDownLatch heard = new CountDownLatch(1);
        Watcher watcher = event -> {
            if (event.getType() == Watcher.Event.EventType.NodeDataChanged && outstanding.decrementAndGet() == 0) {
                stamp();
                heard.countDown();
            }
        };
        for (String path : paths) {
            client.getData().usingWatcher(watcher).inBackground((source, event) -> armed.countDown()).forPath(path);
        }
        armed.await();
        System.out.println("armed");
        heard.await();
        return paths.size();
    }
}
