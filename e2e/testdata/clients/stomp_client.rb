# Sends or receives with the stomp gem. It takes the arguments of stomp_client.py, and prints the same.

require "stomp"

host, port, version, role, destination, mode, *bodies = ARGV
$stdout.sync = true
connect_headers = version == "1.0" ? {} : { "accept-version" => version, "host" => host }
connection = Stomp::Connection.new(hosts: [{ host: host, port: port.to_i }], reliable: false, connect_headers: connect_headers)

take = lambda do |command|
  frame = connection.receive
  abort "got #{frame.inspect}, want #{command}" unless frame&.command == command
  frame
end

if role == "send"
  headers = { "direct" => {}, "guaranteed" => { receipt: "r" }, "persistent" => { receipt: "r", persistent: true } }.fetch(mode)
  bodies.each do |body|
    connection.publish(destination, [body].pack("H*"), headers.dup)
    take.call("RECEIPT") unless headers.empty?
  end
  connection.disconnect(receipt: "bye")
  exit
end

# With a window of one, the next message shows that the gateway understood the ACK.
connection.subscribe(destination, id: "s", ack: mode, "prefetch-count": "1")
loop do
  frame = take.call("MESSAGE")
  headers = frame.headers
  puts "message #{headers["destination"].delete_prefix("/topic/")} #{headers["persistent"]} #{frame.body.unpack1("H*")}"
  next if mode == "auto"

  connection.ack(headers[version == "1.2" ? "ack" : "message-id"], subscription: headers["subscription"])
end
