require("spec.cases").describe("random")
