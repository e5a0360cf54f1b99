-- Large enough for the queue to move ops next to each other.
require("spec.queue.programs").describe("Float", 512, 4)
