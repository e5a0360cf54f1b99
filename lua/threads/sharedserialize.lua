-- Sends a job and its results with their storages shared, so that no element is copied.

return require("threads.parcel").serializer(true)
