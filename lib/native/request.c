// SPDX-License-Identifier: MIT
#include "native/request.h"

#include "native/claim.h"
#include "native/connection.h"

#define DEFAULT_MSS 536 /* RFC 9293 3.7.1 */

struct tw_endpoint *tw_request_create(struct tickwire_context *context,
				      const struct tw_endpoint *listener, struct tw_device *device,
				      const struct tw_packet *packet)
{
	struct tw_endpoint *endpoint = tw_endpoint_alloc(context, TW_ENDPOINT_REQUEST);

	if (!endpoint)
		return NULL;
	endpoint->request = (struct tw_request){ listener->listener.options, packet->tcp };
	endpoint->claim = tw_claim_share(listener->claim);
	tw_segment_prepare(endpoint, device, &packet->tuple);
	tw_endpoint_enter(context, endpoint);
	return endpoint;
}

void tw_request_imitate(const struct tw_endpoint *request, struct tw_tcp_config *config)
{
	const struct tw_segment *syn = &request->request.syn;
	uint8_t present = syn->options.present;

	config->isn = syn->seq;
	config->mss = tw_min(config->mss,
			     present & TW_TCP_HAS_MSS ? syn->options.mss : (uint32_t)DEFAULT_MSS);
	config->sack = config->sack && (present & TW_TCP_HAS_SACK_PERMITTED);
	config->timestamps = config->timestamps && (present & TW_TCP_HAS_TIMESTAMPS);
	config->unscaled = !(present & TW_TCP_HAS_WINDOW_SCALE);
}

struct tw_outcome tw_request_outcome(const struct tw_tcp *tcp)
{
	struct tw_outcome outcome = { .error = tw_tcp_error(tcp) };

	tw_tcp_stats(tcp, &outcome.agreed);
	outcome.isn = tw_tcp_ack_number(tcp) - outcome.agreed.bytes_received -
		      tw_tcp_fin_received(tcp) - 1;
	return outcome;
}

void tw_request_refuse(struct tickwire_context *context, struct tw_endpoint *request)
{
	if (!request->error)
		tw_segment_refuse(context, request->device, &request->tuple, &request->request.syn);
}

/* Only a refusal is passed on. After silence the sender asks again, as it would have done. */
void tw_request_fail(struct tickwire_context *context, struct tw_endpoint *request, int error)
{
	if (error == ECONNREFUSED)
		tw_request_refuse(context, request);
	request->error = error;
	tw_endpoint_retire(context, request);
	tw_endpoint_announce(context, request, TICKWIRE_FAILED);
}

void tw_request_settle(struct tickwire_context *context, tickwire_stream handle,
		       const struct tw_outcome *outcome)
{
	struct tw_endpoint *endpoint = tw_endpoint_of(context, handle);
	struct tw_tcp_config config;

	if (!endpoint || endpoint->kind != TW_ENDPOINT_REQUEST || endpoint->error)
		return;
	if (outcome->error || !tw_body_take(context, endpoint)) {
		tw_request_fail(context, endpoint, outcome->error ?: ENOMEM);
		return;
	}
	tw_connection_config(context, endpoint, &endpoint->request.options, &config);
	config.isn = outcome->isn;
	config.sack = config.sack && outcome->agreed.sack;
	config.timestamps = config.timestamps && outcome->agreed.timestamps;
	endpoint->kind = TW_ENDPOINT_CONNECTION;
	tw_focus(context, endpoint);
	tw_tcp_accept(&endpoint->body->tcp, &context->io, &config, &endpoint->request.syn);
	tw_connection_update(context, endpoint);
}
