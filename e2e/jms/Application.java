import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.*;
import javax.jms.*;
import org.apache.activemq.ActiveMQConnectionFactory;

/**
 * A JMS application on ActiveMQ's own client, which knows nothing of the gateway. Its argument is the
 * broker's URL. It takes one command a line as JSON, and answers each with one line.
 */
public class Application {
    static final ObjectMapper JSON = new ObjectMapper();
    static final long PATIENCE_MS = 25_000;

    final Connection connection;
    final Session session;
    final MessageProducer producer;
    final TemporaryQueue answers;
    final Map<String, MessageConsumer> consumers = new HashMap<>();

    Application(String url) throws JMSException {
        connection = new ActiveMQConnectionFactory(url).createConnection("application", "application");
        session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
        producer = session.createProducer(null);
        answers = session.createTemporaryQueue();
        consumers.put("answers", session.createConsumer(answers));
        connection.start();
    }

    public static void main(String[] args) throws Exception {
        Application application = new Application(args[0]);
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        PrintStream out = new PrintStream(System.out, true, StandardCharsets.UTF_8);
        for (String line; (line = in.readLine()) != null; ) {
            Object result;
            try {
                result = application.run(JSON.readTree(line));
            } catch (JMSException e) {
                result = Map.of("error", e.toString());
            }
            out.println("= " + JSON.writeValueAsString(result));
        }
        application.connection.close();
    }

    Object run(JsonNode command) throws Exception {
        String name = command.path("name").asText();
        switch (command.path("do").asText()) {
            case "listen":
                consumers.put(name, session.createConsumer(destination(name), command.path("selector").asText()));
                return Map.of();
            case "leave":
                consumers.remove(name).close();
                return Map.of();
            case "receive":
                return describe(consumers.get(name).receive(PATIENCE_MS));
            case "send":
                return send(destination(name), command);
            case "serve":
                serveOrders(connection);
                return Map.of();
            default:
                throw new JMSException("no such command: " + command);
        }
    }

    static void serveOrders(Connection connection) throws JMSException {
        Session session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
        MessageProducer replies = session.createProducer(null);
        session.createConsumer(session.createQueue("orders.line1")).setMessageListener(order -> {
            try {
                Message reply = session.createTextMessage("accepted " + ((TextMessage) order).getText());
                String id = order.getJMSCorrelationID();
                reply.setJMSCorrelationID(id != null ? id : order.getJMSMessageID());
                replies.send(order.getJMSReplyTo(), reply);
            } catch (JMSException e) {
                throw new RuntimeException(e);
            }
        });
    }

    Destination destination(String name) throws JMSException {
        return name.startsWith("queue:") ? session.createQueue(name.substring(6)) : session.createTopic(name);
    }

    Object send(Destination to, JsonNode command) throws Exception {
        Message message = create(command);
        for (Map.Entry<String, Object> property : members(command.path("properties")).entrySet()) {
            message.setObjectProperty(property.getKey(), property.getValue());
        }
        message.setJMSCorrelationID(command.path("correlation").textValue());
        if (command.path("request").asBoolean()) {
            message.setJMSReplyTo(answers);
        }
        producer.send(to, message, DeliveryMode.PERSISTENT, command.path("priority").asInt(4), command.path("ttl").asLong());
        return Map.of("id", message.getJMSMessageID());
    }

    Message create(JsonNode command) throws Exception {
        if (command.has("text")) {
            return session.createTextMessage(command.get("text").asText());
        } else if (command.has("bytes")) {
            BytesMessage message = session.createBytesMessage();
            message.writeBytes(command.get("bytes").binaryValue());
            return message;
        } else if (command.has("map")) {
            MapMessage message = session.createMapMessage();
            for (Map.Entry<String, Object> entry : members(command.get("map")).entrySet()) {
                message.setObject(entry.getKey(), entry.getValue());
            }
            return message;
        } else if (command.has("stream")) {
            StreamMessage message = session.createStreamMessage();
            for (Object value : JSON.treeToValue(command.get("stream"), Object[].class)) {
                message.writeObject(value);
            }
            return message;
        } else if (command.has("object")) {
            return session.createObjectMessage((java.io.Serializable) JSON.treeToValue(command.get("object"), Object.class));
        }
        return session.createMessage();
    }

    @SuppressWarnings("unchecked")
    static Map<String, Object> members(JsonNode object) throws Exception {
        return object.isObject() ? JSON.treeToValue(object, Map.class) : Map.of();
    }

    static Object describe(Message message) throws JMSException {
        if (message == null) {
            throw new JMSException("no message came");
        }
        Map<String, Object> seen = new TreeMap<>(), properties = new TreeMap<>();
        if (message instanceof TextMessage) {
            seen.put("text", ((TextMessage) message).getText());
        } else if (message instanceof BytesMessage) {
            byte[] body = new byte[(int) ((BytesMessage) message).getBodyLength()];
            ((BytesMessage) message).readBytes(body);
            seen.put("bytes", body);
        } else if (message instanceof MapMessage) {
            Map<String, String> entries = new TreeMap<>();
            for (Enumeration<?> names = ((MapMessage) message).getMapNames(); names.hasMoreElements(); ) {
                String name = (String) names.nextElement();
                Object value = ((MapMessage) message).getObject(name);
                entries.put(name, value == null ? "null" : value.getClass().getSimpleName() + " " + value);
            }
            seen.put("map", entries.toString());
        }
        for (Enumeration<?> names = message.getPropertyNames(); names.hasMoreElements(); ) {
            String name = (String) names.nextElement();
            properties.put(name, message.getObjectProperty(name));
        }
        seen.put("properties", properties);
        seen.put("destination", message.getJMSDestination().toString());
        seen.put("correlation", message.getJMSCorrelationID());
        seen.put("priority", message.getJMSPriority());
        seen.put("expiration", message.getJMSExpiration());
        seen.put("persistent", message.getJMSDeliveryMode() == DeliveryMode.PERSISTENT);
        return seen;
    }
}
