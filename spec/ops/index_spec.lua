require("spec.cases").describe("index")
