// Lines up the requests to each element by id. The lists are in no order, and the sums over them need none.

struct Request {
    double element, size, id, ahead;
    // One more than the next one's number, or zero.
    u64 next;
};

struct Queue {
    u64 earlier, head;
};

KERNEL join(Request* requests, u64 count, Queue* queues) {
    const u64 i = thread_index();
    if (i < count && requests[i].element >= 0) requests[i].next = atomicExch(&queues[(u64)requests[i].element].head, i + 1);
}

KERNEL count_ahead(Request* requests, u64 count, Queue* queues) {
    const u64 i = thread_index();
    if (i >= count || requests[i].element < 0) return;
    const Queue queue = queues[(u64)requests[i].element];
    const double id = requests[i].id;
    double ahead = queue.earlier;
    for (u64 other = queue.head; other != 0; other = requests[other - 1].next)
        if (requests[other - 1].id < id) ahead += requests[other - 1].size;
    requests[i].ahead = ahead;
}

KERNEL leave(Request* requests, u64 count, Queue* queues) {
    const u64 i = thread_index();
    if (i >= count || requests[i].element < 0) return;
    Queue* queue = &queues[(u64)requests[i].element];
    atomicAdd(&queue->earlier, (u64)requests[i].size), atomicExch(&queue->head, 0ull);
}
