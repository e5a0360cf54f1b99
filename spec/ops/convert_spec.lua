require("spec.cases").describe("convert")
